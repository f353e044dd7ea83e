import pytest


@pytest.fixture
def ax():
    """Axes that belong to no window."""
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


@pytest.fixture
def legend_of():
    return lambda ax: [text.get_text() for text in ax.get_legend().get_texts()]
