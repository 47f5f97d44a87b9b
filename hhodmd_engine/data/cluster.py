from hhodmd_engine.data.passes import ThreadedPasses


def passes_over(tensor, workers, resources):
    return ThreadedPasses(tensor, workers)
