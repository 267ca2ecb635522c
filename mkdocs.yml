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
  omitted_files: warn
  unrecognized_links: warn
not_in_nav: /examples/
nav:
  - index.md
  - tutorial.md
  - how-it-works.md
  - Guides:
      - guides/python.md
      - guides/agents.md
      - guides/frameworks.md
      - guides/proxy.md
      - guides/service.md
      - guides/console.md
      - guides/testing.md
      - guides/rollout.md
      - guides/tenants.md
      - guides/traffic.md
      - guides/learn.md
  - Recipes:
      - recipes/refunds.md
      - recipes/bookings.md
      - recipes/tenants.md
      - recipes/rolling-out.md
      - recipes/files-and-sql.md
      - recipes/several-hosts.md
  - For staff:
      - staff/guide.md
      - staff/files.md
      - staff/guide.zh.md
      - staff/files.zh.md
  - Reference:
      - Writing rules:
          - reference/rule-folder.md
          - reference/rules.md
          - reference/rule-kinds.md
          - reference/risk-levels.md
          - reference/expressions.md
          - reference/context.md
          - reference/lookups.md
          - reference/budgets.md
          - reference/approvals.md
          - reference/layers.md
          - reference/rules-as-data.md
      - Lists and values:
          - reference/lists.md
          - reference/spreadsheets.md
          - reference/values.md
          - reference/held-back.md
          - reference/spellings.md
          - reference/fuzzy.md
      - Schemas and repairs:
          - reference/schemas.md
          - reference/patterns.md
          - reference/repairs.md
          - reference/unknown-keys.md
          - reference/debris.md
          - reference/export.md
      - The conversation:
          - reference/conversation.md
          - reference/seen.md
          - reference/history.md
      - More kinds of rule:
          - reference/bundled-plugins.md
          - reference/path.md
          - reference/sql.md
          - reference/command.md
          - reference/plugins.md
      - Python:
          - reference/api.md
          - reference/problem-codes.md
          - reference/python-types.md
          - reference/toolbox.md
          - reference/reloading.md
      - Running it:
          - reference/cli.md
          - reference/state.md
          - reference/redis.md
          - reference/log.md
          - reference/metrics.md
          - reference/masking.md
          - reference/limits.md
  - Background:
      - security.md
      - real-traffic.md
      - performance.md
      - performance-of-features.md
      - architecture.md
