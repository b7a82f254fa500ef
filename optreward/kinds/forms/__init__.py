"""The *forms* in which a spec writes its rewards: a sum of terms, edges of machines, or formulas.

All of them stand for a formula with optional machines. A form decides only what a search may vary,
which controls its winner has to beat, and how a candidate is told. It knows nothing of the kind of
domain or of learner, and they know nothing of it.
"""
