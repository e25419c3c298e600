import torch

from ml.networks.devices import MicroBatcher


def test_out_of_memory_halves_micro_batch_and_restarts():
    batcher = MicroBatcher()
    processed_items = []

    def process_micro_batch(micro_batch):
        items = list(range(10)[micro_batch])
        if len(items) > 5 or (len(items) > 2 and items[0] > 0):  # the second case fails partway through the batch
            raise torch.OutOfMemoryError
        processed_items.extend(items)

    batcher.map(process_micro_batch, 10, processed_items.clear)

    assert processed_items == list(range(10))
    assert batcher.size == 2
