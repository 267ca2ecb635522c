site_name: callvet
site_description: A rules engine between an LLM's tool calls and the code that runs them.
strict: true
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}}
validation:
  anchors: warn
  unrecognized_links: warn
