name: Benchmark history

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: write

# Each run adds to the last one's results.
concurrency: history

jobs:
  history:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -e ".[bench]"
      - name: Check out the results, which share no commit with the source
        run: git worktree add .asv/results asv-results || git worktree add --orphan -b asv-results .asv/results
      - name: Give every runner one name, since asv files results under it
        run: sudo hostname github
      - run: python -m asv_bench.history
      - name: Keep the results, with any failures
        if: ${{ !cancelled() }}
        working-directory: .asv/results
        run: |
          git add --all
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
            commit --allow-empty --message "Add the results of $GITHUB_SHA"
          git push origin asv-results
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: graphs
          path: .asv/html
          include-hidden-files: true
