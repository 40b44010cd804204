from support import run_python
from support.models import colour_resnet


def test_cached_weights_are_read_without_the_hubs_client(tmp_path):
    repository = tmp_path / "models--microsoft--resnet-18"
    for folder in "refs", "snapshots/abc":
        (repository / folder).mkdir(parents=True)
    (repository / "refs" / "main").write_text("abc")
    colour_resnet(repository / "snapshots" / "abc")
    code = """
        import sys
        from lanewise import zoo
        print(zoo.resnet18().labels[0], "huggingface_hub.file_download" in sys.modules)
    """
    assert run_python(code, HF_HUB_CACHE=tmp_path, HF_HUB_OFFLINE=1) == "red False"
