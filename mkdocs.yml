# `make docs` builds the manual into build/site. The navigation comes from docs/index.md.
site_name: streamnb
site_dir: build/site
strict: true
use_directory_urls: false  # so that the links work from a disk too
exclude_docs: tools/
hooks: [docs/tools/hooks.py]
theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from another site
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
