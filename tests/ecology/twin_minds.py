"""The ecology's random draws, genomes and learners in plain Python, one creature at a time."""

import hashlib
import math

import numpy as np

F = np.float32
MASK, GOLDEN = 2**64 - 1, 0x9E3779B97F4A7C15
HEREDITY, MUTATION, ACTION, REHEARSAL, CALL = range(5)


def draw(key, step, slot):
    bits = key + (step * 16 + slot) * GOLDEN & MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
    return bits ^ bits >> 31


def below(bits, count):
    return (bits >> 32) * count >> 32


def fraction(bits):
    return (bits % 2**32 + 0.5) / 2**32


def coarse(bits):
    return F(bits % 2**32 >> 8) / F(2**24)


def normal(bits):
    angle = (bits >> 32) * (2 * math.pi / 2**32)
    return math.sqrt(-2 * math.log(fraction(bits))) * math.cos(angle)


def student(bits, degrees):
    if degrees is None:
        return normal(bits)
    angle = (bits >> 32) * (2 * math.pi / 2**32)
    return math.sqrt(degrees * (fraction(bits) ** (-2 / degrees) - 1)) * math.cos(angle)


def fma(a, b, c):
    """Of float32, whose product is exact in float64."""
    return F(float(a) * float(b) + float(c))


LOG_2_HIGH, LOG_2_LOW = F(355 / 512), F(math.log(2) - 355 / 512)
INVERSE_LOG_2 = float(F(1 / math.log(2)))
TAYLOR = [F(1 / math.factorial(n)) for n in range(6, -1, -1)]


def exp(x):
    x = max(x, F(-40))
    doublings = round(float(x) * INVERSE_LOG_2)
    rest = fma(doublings, -LOG_2_LOW, fma(doublings, -LOG_2_HIGH, x))
    series = TAYLOR[0]
    for term in TAYLOR[1:]:
        series = fma(series, rest, term)
    return series * F(2.0**doublings)


def sigmoid(x):
    small = exp(-abs(x))
    return (F(1) if x > 0 else small) / (small + F(1))


def dots(rows, inputs):
    """Each row of weights times the inputs, added in the order in which vectors of eight add."""
    products = np.zeros((len(rows), 8 * math.ceil(len(inputs) / 8)), F)
    products[:, : len(inputs)] = rows * inputs
    sums = products[:, :8]
    for first in range(8, products.shape[1], 8):
        sums = sums + products[:, first : first + 8]
    while sums.shape[1] > 1:
        sums = sums[:, ::2] + sums[:, 1::2]
    return list(sums[:, 0])


def gene_number(gene):
    """The number that addresses its draws."""
    return int.from_bytes(hashlib.sha256(gene.encode()).digest()[:7], "little")


class TwinMind:
    def __init__(self, genome, inputs, outputs):
        self.evaluation = np.array([genome[name] for name in inputs])
        self.weights = np.array([[genome[f"action_{o}_{i}"] for i in inputs] for o in outputs])
        self.before = self.action = None

    def outputs(self, inputs):
        return dots(self.weights, inputs)

    def decide(self, learner, rates, learns, inputs, reward, key, step):
        learn, choose = LEARNERS[learner]
        if learns and self.before is not None:
            learn(self, rates, inputs, reward, draw(key, step, REHEARSAL))
        self.before, self.action = inputs, choose(self, rates, inputs, draw(key, step, ACTION))
        return self.action


def q_learn(mind, rates, inputs, reward, key):
    old = mind.outputs(mind.before)[mind.action]
    error = reward - old + rates["gamma"] * max(mind.outputs(inputs))
    mind.weights[mind.action] += rates["alpha"] * error * mind.before


def q_choose(mind, rates, inputs, bits):
    return bits >> 62 if coarse(bits) < rates["epsilon"] else int(np.argmax(mind.outputs(inputs)))


def odds(mind, inputs):
    logits = mind.outputs(inputs)
    return [exp(logit - max(logits)) for logit in logits]


def reinforce_learn(mind, rates, inputs, reward, key):
    rate, then = rates["rate_positive" if reward > 0 else "rate_negative"], odds(mind, mind.before)
    for action in range(4):
        surprise = F(action == mind.action) - then[action] / sum(then)
        mind.weights[action] += rate * reward * surprise * mind.before


def reinforce_choose(mind, rates, inputs, bits):
    edges = np.cumsum(odds(mind, inputs))
    return int((coarse(bits) * edges[3] >= edges[:3]).sum())


def crbp_learn(mind, rates, inputs, reward, key):
    taken = divmod(mind.action, 2)
    target = taken if reward > 0 else [1 - bit for bit in taken]
    for repeat in range(int(rates["repeats"]) if reward else 0):
        for bit, s in enumerate(map(sigmoid, mind.outputs(mind.before))):
            mind.weights[bit] += (F(target[bit]) - s) * s * (F(1) - s) * rates["rate"] * mind.before
        fresh = crbp_choose(mind, rates, mind.before, draw(key, repeat, 0))
        if fresh == mind.action if reward > 0 else fresh != mind.action:
            break


def crbp_choose(mind, rates, inputs, bits):
    high, low = ((sigmoid(x) - F(0.5)) / rates["noise"] + F(0.5) for x in mind.outputs(inputs))
    return 2 * int(coarse(bits >> 32) < high) + int(coarse(bits) < low)


LEARNERS = {
    "q-learning": (q_learn, q_choose),
    "reinforce": (reinforce_learn, reinforce_choose),
    "crbp": (crbp_learn, crbp_choose),
}
