site_name: dualmode
site_description: PaddlePaddle's programming model, eager and static, on JAX and XLA
site_dir: build/site
strict: true
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      toc_depth: 2

hooks: [scripts/api_reference.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [build/outline]
          options:
            docstring_options: {warnings: false}
            docstring_section_style: list
            heading_level: 2
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false

nav:
  - Start:
      - index.md
      - tutorial.md
      - coming-from-paddle.md
      - faq.md
      - glossary.md
  - Guide:
      - Training: [modes.md, data.md, memory.md, devices.md, performance.md, jax.md]
      - Shipping: [saving.md, conversion.md, serving.md, deploying.md, exported-ops.md]
      - Paddle: [compatibility.md, differences.md, fluid.md, paddle-files.md]
      - Inside: [architecture.md, file-format.md]
