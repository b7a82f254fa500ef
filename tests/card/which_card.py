import os
import time

from optreward.problems.interface import Reply


class WhichCard:
    def run(self, unit, steps):
        time.sleep(0.2)
        return Reply(0, result=(os.environ["CUDA_VISIBLE_DEVICES"], os.getpid()))
