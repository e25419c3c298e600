"""The paper's DenseNet121 behind LitServe, with a worker for each core. It stores nothing."""

import os
import sys

import litserve
import timm
import torch
from PIL import Image
from torchvision.transforms.functional import to_tensor


class LeafApi(litserve.LitAPI):
    def setup(self, device):
        torch.set_num_threads(1)
        backbone = timm.create_model("densenet121.tv_in1k", pretrained=True, num_classes=0)
        head = [torch.nn.Linear(1024, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 11), torch.nn.Softmax(1)]
        self.network = torch.nn.Sequential(backbone, *head).eval()

    def decode_request(self, request):
        return to_tensor(Image.open(request["file"].file).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR))

    @torch.inference_mode()
    def predict(self, pixels):
        return self.network(pixels[None]).topk(3).indices[0].tolist()


if __name__ == "__main__":
    from starlette.formparsers import MultiPartParser

    MultiPartParser.spool_max_size = 2**26  # an upload on disk cannot be handed to a worker
    server = litserve.LitServer(
        LeafApi(), accelerator="cpu", workers_per_device=len(os.sched_getaffinity(0)), timeout=120
    )
    server.run(
        host="127.0.0.1", port=int(sys.argv[1]), num_api_servers=1, generate_client_file=False, log_level="error"
    )
