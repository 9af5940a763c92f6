site_name: rayising
site_dir: build/site
strict: true
use_directory_urls: false  # So the pages also open from a folder.
exclude_docs: |
  /hooks.py
  __pycache__/
hooks: [docs/hooks.py]
validation: { omitted_files: warn, unrecognized_links: warn, anchors: warn }

theme:
  name: readthedocs
  highlightjs: false  # It would come from another host. Pygments colours the code as the site is built.
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }  # Those of **options are in no signature. tests/docs checks them all.
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]

nav:
  - index.md
  - tutorial.md
  - glossary.md
  - Guides:
      - guides/survey.md
      - guides/recording.md
      - guides/sampler.md
      - guides/wide-data.md
      - guides/cluster.md
  - Data:
      - data.md
      - formats.md
      - model-files.md
      - missing-cells.md
      - rows.md
      - large-data.md
  - Methods:
      - choosing.md
      - independence-and-identity.md
      - network.md
      - two-samples.md
      - fitting.md
      - distance.md
      - sampling.md
      - graph-tests.md
      - distribution-paper.md
  - Running:
      - reports.md
      - jobs.md
      - clusters.md
  - Reference:
      - api.md
      - reference.md
      - validation.md
      - performance.md
      - architecture.md
      - developing.md
