# mkdocs build --strict -f .ci/mkdocs.yml writes the manual to build/manual. Paths start from this file's folder.
site_name: fastclf
site_description: Fast, exact logistic regression, kernel SVMs and nearest neighbours with scikit-learn's API
docs_dir: ../docs
site_dir: ../build/manual
use_directory_urls: false  # so that the links also work without a server

nav:
  - Getting started: index.md
  - Moving from scikit-learn: scikit-learn.md
  - Unedited code: accel.md
  - Other tools: other-tools.md
  - The textbook: textbook.md
  - Performance: performance.md
  - Versions and platforms: versions.md
  - Models:
      - Linear classifiers: linear.md
      - Least squares: least-squares.md
      - L1 penalties: lasso.md
      - Kernel machines: svm.md
      - Nearest neighbours: neighbours.md
      - Real tables: real-tables.md
      - Folds and scorers: searches.md
  - Tools:
      - Raw tables: tables.md
      - Standard errors: standard-errors.md
      - Large data: large-data.md
      - Serving: serving.md
      - Model files: model-files.md
      - Command line: command-line.md
      - Plots: plots.md
      - Kernel and distance matrices: pairwise.md
  - API reference:
      - Names and conventions: reference/index.md
      - Linear models: reference/linear.md
      - Kernel machines: reference/svm.md
      - Neighbours: reference/neighbours.md
      - Functions: reference/functions.md
  - Development:
      - Architecture: architecture.md
      - Routes: routes.md
      - Extending: extending.md
      - Benchmarks: benchmarks.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the theme would fetch its fonts from the web
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [manual.css]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [..]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            line_length: 90
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
