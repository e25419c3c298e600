"""Active learning: the selection of the examples whose labels would be most informative."""

import numpy as np

NOISE_VARIANCE = 0.3  # of a label, relative to the variance that the kernel explains


def select_batch(
    candidates: np.ndarray, labelled: np.ndarray, acquisition_weights: np.ndarray, batch_size: int
) -> list[int]:
    """Return up to `batch_size` indices into `candidates`, best first.

    The selection is greedy. Under a Gaussian process, each step maximises the candidate's weight times the reduction
    of the total variance over all candidates, given the labelled examples and the earlier steps. The selected
    examples are therefore representative, diverse, and unlike the labelled ones.

    Args:
        candidates: Embeddings `(candidates, dimensions)`.
        labelled: Embeddings `(labelled examples, dimensions)`.
        acquisition_weights: `(candidates,)`.
    """
    covariance = _compute_posterior_covariance(candidates, labelled)
    squared_norms = (covariance**2).sum(axis=0)
    variances = covariance.diagonal().copy()
    # Each step subtracts the outer product of one row of `updates` from the covariance. The difference is never formed.
    updates = np.zeros((min(batch_size, len(candidates)), len(candidates)), np.float32)
    selected_indices: list[int] = []
    for step in range(len(updates)):
        scores = acquisition_weights * (np.maximum(squared_norms, 0) + 1e-6) / (variances + NOISE_VARIANCE)
        scores[selected_indices] = -1
        best_index = int(scores.argmax())
        selected_indices.append(best_index)

        previous_updates = updates[:step]
        best_covariances = covariance[best_index] - previous_updates[:, best_index] @ previous_updates
        update = best_covariances / np.sqrt(variances[best_index] + NOISE_VARIANCE)
        covariance_times_update = covariance @ update - previous_updates @ update @ previous_updates
        squared_norms += update * (update * (update @ update) - 2 * covariance_times_update)
        variances -= update**2
        updates[step] = update
    return selected_indices


def _compute_posterior_covariance(candidates: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Return `(candidates, candidates)`. The kernel is the mean of a linear and an exponential cosine kernel."""
    embeddings = np.concatenate([labelled, candidates], dtype=np.float32)
    embeddings -= embeddings.mean(axis=0)
    products = embeddings @ embeddings.T
    products /= products.diagonal().mean() + 1e-12
    norms = np.sqrt(products.diagonal()) + 1e-6
    kernel = (products + np.exp(products / norms / norms[:, None] - 1)) / 2

    count = len(labelled)
    noisy_kernel = kernel[:count, :count] + NOISE_VARIANCE * np.eye(count, dtype=np.float32)
    coefficients = np.linalg.solve(noisy_kernel, kernel[:count, count:])
    return kernel[count:, count:] - kernel[count:, :count] @ coefficients
