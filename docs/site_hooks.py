"""Adds two things to the site as MkDocs builds it: the files outside docs/, and the reference."""

import json
import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File
from write_operators import escaped, families

import lanewise as lw
from lanewise.graph.operator import Operator

ROOT = Path(__file__).parents[1]
OUTSIDE = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "LICENSE",
    "examples/README.md",
    "examples/classify.c",
]
INTERNAL_MEMBERS = "along", "configured", "element", "layout", "memory", "over", "segments"
SHARED_KEYWORDS = (
    "Every operator also takes `device=`, and has [`validate` and `configure`]"
    "(../guide.md#configure-once-run-many-times). One with a single result takes `out=`."
)


class PlainDocstrings(griffe.Extension):
    """Turns each docstring into Markdown. Its example comes last."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            prose, prompt, example = obj.docstring.value.partition(">>>")
            obj.docstring.value = escaped(prose) + (prompt and f"```pycon\n>>>{example}\n```")


def source_path(item):
    return f"{item.__module__}.{item.__name__}"


def reference():
    """The title, the path and the text of each page. mkdocstrings expands the `:::` lines."""
    public = [getattr(lw, name) for name in sorted(lw.__all__)]
    others = [x for x in public if callable(x) and not isinstance(x, Operator)]
    yield _page("Functions", [f"::: {source_path(x)}" for x in others if not isinstance(x, type)])
    yield _page("Classes", [_class(x) for x in others if isinstance(x, type)])
    for title, description, operators in families():
        parts = [description, SHARED_KEYWORDS]
        for x in operators:
            parts += f"::: {source_path(x)}", f"Types: {x.types}." + (x.acl and f" ACL: {x.acl}.")
        yield _page(title, parts)


def _class(item):
    options = {
        "filters": ["!^_", f"!^({'|'.join(INTERNAL_MEMBERS)})$"],
        "merge_init_into_class": item not in (lw.Kernel, lw.Model),  # Users do not construct them.
        "show_signature_annotations": True,
    }
    return f"::: {source_path(item)}\n    options: {json.dumps(options)}"


def _page(title, parts):
    name = "-".join(re.findall(r"\w+", title.lower()))
    return title, f"reference/{name}.md", "\n\n".join([f"# {title}", *parts])


def on_config(config):
    [section] = (x["Reference"] for x in config.nav if "Reference" in x)
    section += [{title: path} for title, path, _ in reference()]


def on_files(files, config):
    for path in OUTSIDE:
        files.append(File.generated(config, path, abs_src_path=str(ROOT / path)))
    for _, path, text in reference():
        files.append(File.generated(config, path, content=text))


def on_page_markdown(markdown, page, **_):
    """Links are written for the repository. In the site, its root and docs/ are one folder."""
    path = page.file.src_uri
    if path == "operators.md":
        markdown = re.sub(r"^\| `(\w+)`", _linked_row, markdown, flags=re.MULTILINE)
    if path in OUTSIDE:
        return re.sub(r"(\]\((?:\.\./)?)docs/", r"\1", markdown)
    return markdown if "/" in path else markdown.replace("](../", "](")


def _linked_row(found):
    return f"| [`{found[1]}`][{source_path(getattr(lw, found[1]))}]"
