import numpy as np

from ml.active_learning import select_batch


def test_batch_covers_unlabelled_clusters():
    clusters = np.repeat(np.arange(5), [200, 20, 20, 20, 20])
    embeddings = np.random.default_rng(0).normal(5 * np.eye(8)[clusters], 0.3)

    selected_indices = select_batch(embeddings, embeddings[:30], np.ones(280), 4)

    assert sorted(clusters[selected_indices]) == [1, 2, 3, 4]
