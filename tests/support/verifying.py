from graphcheck.runtime.pool import Workers
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.proof import Prover


def verify_export(source, result, targets=(), options=None, workers=()):
    with Workers() as pool:
        for worker in workers:
            pool.adopt(worker)
        return Prover(source, result, options or VerifyOptions(), pool, targets).in_releases()
