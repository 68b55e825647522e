site_name: halfseen
strict: true
use_directory_urls: false  # so that the site works from a folder, with no server
hooks: [docs/site.py]
exclude_docs: site.py
theme:
  name: readthedocs
  highlightjs: false  # it would come from a CDN
  navigation_depth: 2
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            members_order: source
nav:
  - index.md
  - start.md
  - Networks:
      - links.md
      - evaluate.md
      - communities.md
      - blocks.md
      - outliers.md
      - probe.md
      - drawings.md
      - network-files.md
  - Bandits:
      - pick.md
      - campaigns.md
      - campaign-users.md
      - campaign-logs.md
      - bandits.md
      - policies.md
      - designs.md
  - Load forecasts:
      - forecast.md
      - forecast-methods.md
      - aggregate.md
  - files.md
  - Python:
      - reference.md
      - python/halfseen.md
      - python/halfseen.networks.designs.md
      - python/halfseen.bandits.md
      - python/halfseen.forecast.md
      - python/halfseen.tables.md
  - methods.md
  - benchmarks.md
  - architecture.md
  - changelog.md
not_in_nav: benchmarks/*
