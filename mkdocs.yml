site_name: Lanewise
use_directory_urls: false # So that the built site can be read from disk.
exclude_docs: "*.py"
hooks: [docs/site_hooks.py]
watch: [README.md, src]

theme:
  name: readthedocs
  highlightjs: false # It would be fetched from another host. Pygments does the job.
extra_css: [site.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/site_hooks.py:PlainDocstrings]
            docstring_style: null
            line_length: 80
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: README.md
  - Using it:
      - guide.md
      - vision.md
      - models.md
      - batch.md
      - gpu.md
      - kernels.md
      - tuning.md
      - export.md
      - examples/README.md
  - Moving to it:
      - opencv.md
      - acl.md
  - Reference: # docs/site_hooks.py adds a page for each family.
      - All operators: operators.md
  - Details:
      - performance.md
      - numerics.md
      - processors.md
      - onnx.md
      - tflite.md
      - reliability.md
  - Development:
      - CONTRIBUTING.md
      - architecture.md
      - testing.md
      - CHANGELOG.md
