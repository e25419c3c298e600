from copy import deepcopy

import timm
import torch

from ml.leaf.fine_tuning import CheckpointedStage


def test_checkpointed_stage_has_the_same_gradients_and_statistics():
    torch.manual_seed(0)
    stage = timm.create_model("mobilenetv3_small_050").blocks[1]
    checkpointed_stage = CheckpointedStage(deepcopy(stage))
    features = torch.randn(4, 8, 16, 16, requires_grad=True)

    for module in (stage, checkpointed_stage):
        module(features).pow(3).sum().backward()

    for parameter, expected in zip(checkpointed_stage.parameters(), stage.parameters(), strict=True):
        torch.testing.assert_close(parameter.grad, expected.grad)
    for (name, buffer), expected in zip(checkpointed_stage.named_buffers(), stage.buffers(), strict=True):
        if "running" in name:
            torch.testing.assert_close(buffer, expected)
