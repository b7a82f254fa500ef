"""The ecology's random draws, genomes and learners in plain Python, one creature at a time."""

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


def exp(x):
    power = max(x * F(math.log2(math.e)), F(-60))
    whole = round(float(power) + 127) - 127
    series = F(0)
    for n in reversed(range(6)):
        series = series * (power - F(whole)) + F(math.log(2) ** n / math.factorial(n))
    return series * F(2.0**whole)


def sigmoid(x):
    return (F(1) if x > 0 else exp(x)) / (exp(-abs(x)) + F(1))


def dot(weights, inputs):
    """Added in the order in which vectors of eight add."""
    products = np.pad(weights * inputs, (0, -len(inputs) % 8))
    sums = sum(products.reshape(-1, 8))
    while len(sums) > 1:
        sums = sums[::2] + sums[1::2]
    return sums[0]


def gene_numbers(inputs, outputs, calls):
    """Each gene's name, with the number that addresses its draws."""
    prefixes = ["", *(f"action_{output}_" for output in outputs)]
    numbers = {
        prefix + name: 32 * row + column
        for row, prefix in enumerate(prefixes)
        for column, name in enumerate(inputs)
    }
    return numbers | ({"call": 32 * 6 + 4} if calls else {})


class Mind:
    def __init__(self, genome, inputs, outputs):
        self.evaluation = np.array([genome[name] for name in inputs])
        self.weights = np.array([[genome[f"action_{o}_{i}"] for i in inputs] for o in outputs])
        self.before = self.action = None

    def outputs(self, inputs):
        return [dot(row, inputs) for row in self.weights]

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


def q_choose(mind, rates, inputs, luck):
    return luck >> 62 if coarse(luck) < rates["epsilon"] else int(np.argmax(mind.outputs(inputs)))


def odds(mind, inputs):
    logits = mind.outputs(inputs)
    return [exp(logit - max(logits)) for logit in logits]


def reinforce_learn(mind, rates, inputs, reward, key):
    rate, then = rates["rate_positive" if reward > 0 else "rate_negative"], odds(mind, mind.before)
    for action in range(4):
        surprise = F(action == mind.action) - then[action] / sum(then)
        mind.weights[action] += rate * reward * surprise * mind.before


def reinforce_choose(mind, rates, inputs, luck):
    edges = np.cumsum(odds(mind, inputs))
    return int((coarse(luck) * edges[3] >= edges[:3]).sum())


def crbp_learn(mind, rates, inputs, reward, key):
    taken = divmod(mind.action, 2)
    target = taken if reward > 0 else [1 - bit for bit in taken]
    for repeat in range(int(rates["repeats"]) if reward else 0):
        for bit, s in enumerate(map(sigmoid, mind.outputs(mind.before))):
            mind.weights[bit] += (F(target[bit]) - s) * s * (F(1) - s) * rates["rate"] * mind.before
        fresh = crbp_choose(mind, rates, mind.before, draw(key, repeat, 0))
        if fresh == mind.action if reward > 0 else fresh != mind.action:
            break


def crbp_choose(mind, rates, inputs, luck):
    high, low = ((sigmoid(x) - F(0.5)) / rates["noise"] + F(0.5) for x in mind.outputs(inputs))
    return 2 * int(coarse(luck >> 32) < high) + int(coarse(luck) < low)


LEARNERS = {
    "q-learning": (q_learn, q_choose),
    "reinforce": (reinforce_learn, reinforce_choose),
    "crbp": (crbp_learn, crbp_choose),
}
