site_name: drumloop
site_description: Simulate, tune and monitor control loops with long dead times
use_directory_urls: false # so that site/index.html opens without a server
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false # the reader's own fonts: the site loads nothing from the internet
  icon:
    logo: material/sync
  palette:
    primary: custom
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [site.css]
extra:
  generator: false

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            line_length: 96
            merge_init_into_class: true
            members_order: source
            docstring_section_style: list

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - Working in a notebook: notebook.md
      - Glossary: glossary.md
  - Simulate and compare:
      - Plants: plants.md
      - Scenarios: scenarios.md
      - Controllers: controllers.md
      - The comparison report: reports.md
  - Learn from a log:
      - Reading logs: logs.md
      - Assessing a loop: assess.md
      - Identifying a plant: identify.md
      - Predictors: predictors.md
      - Replaying a recorded day: what-if.md
  - Tune and deploy:
      - Tuning: tuning.md
      - Sweeps: sweep.md
      - PLC values: plc.md
  - Monitor:
      - Shared options: monitoring.md
      - Forecast: forecast.md
      - Classify: classify.md
      - Remaining life: life.md
      - Diagnose: diagnose.md
      - Monitoring the drum: monitoring-the-drum.md
  - On the line:
      - A virtual plant: serve.md
      - Recording: record.md
      - Running in shadow: shadow.md
      - Keeping a predictor current: upkeep.md
  - Reference:
      - Python API: reference.md
      - Performance: performance.md
      - Development: development.md
