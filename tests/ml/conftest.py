import pytest

pytest.register_assert_rewrite("tests.ml.contract")


@pytest.fixture(scope="class", params=["reduced", pytest.param("full-size", marks=pytest.mark.benchmark)])
def backbone_size(request):
    """Reduce timm's networks to one block per stage, since the time of an ONNX export grows with the layer count."""
    import timm

    create_model = timm.create_model

    def create_reduced_model(name, **options):
        if name.startswith("resnet"):  # narrow too: its channel counts determine those of the UNet++ decoder
            shape = {"layers": (1, 1, 1, 1), "channels": (8, 8, 16, 16), "stem_type": "deep", "stem_width": 4}
            return create_model(name, **options | shape | {"pretrained": False})
        model = create_model(name, **options)
        for stage in model.blocks:
            del stage[1:]
        return model

    with pytest.MonkeyPatch.context() as patch:
        if request.param == "reduced":
            patch.setattr(timm, "create_model", create_reduced_model)
        yield
