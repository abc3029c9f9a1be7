# Runs ../workflows/fix.md when a maintainer labels an issue `agent-fix`. Copy that file and its
# `shared` folder to .github/workflows/, put your private repository in it, and set:
#
#   variable PINHOLE_REPOSITORY   owner/name of a copy of Pinhole that this workflow can read
#   variable PINHOLE_COMMIT       the commit of it that you have reviewed
#   secret PRIVATE_REPOS_TOKEN    reads the contents of the private repositories
#   secret AGENT_API_KEY          an OpenAI API key
name: Fix

on:
  issues:
    types: [labeled]

permissions: {}

jobs:
  agent:
    if: github.event.label.name == 'agent-fix'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      issues: read
    env:
      PINHOLE_WORKFLOW: ${{ github.workspace }}/project/.github/workflows/fix.md
    steps:
      - uses: actions/checkout@v6
        with:
          path: project
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.PINHOLE_REPOSITORY }}
          ref: ${{ vars.PINHOLE_COMMIT }}
          path: pinhole
          persist-credentials: false
      - uses: ./pinhole
      - run: npm install --global @openai/codex@0.177.3

      - name: Run the agent
        env:
          GH_TOKEN: ${{ secrets.PRIVATE_REPOS_TOKEN }}
          GITHUB_TOKEN: ${{ github.token }}
          PINHOLE_PRIMARY_API_KEY: ${{ secrets.AGENT_API_KEY }}
        # The agent gets a copy, since actions/checkout runs git in the original when the job ends.
        run: |
          cp -a project "$RUNNER_TEMP/work"
          cd "$RUNNER_TEMP/work"
          pinhole run --workflow .github/workflows/fix.md

      - name: Report what was spent
        if: ${{ !cancelled() }}
        run: pinhole report --format markdown >>"$GITHUB_STEP_SUMMARY"

      - run: pinhole apply --export "$RUNNER_TEMP/proposals.json"
      - uses: actions/upload-artifact@v7
        with:
          name: proposals
          path: ${{ runner.temp }}/proposals.json
          retention-days: 1

  apply:
    needs: agent
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      issues: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.PINHOLE_REPOSITORY }}
          ref: ${{ vars.PINHOLE_COMMIT }}
          path: pinhole
          persist-credentials: false
      - uses: ./pinhole
        with:
          enclaves: false
      - uses: actions/download-artifact@v8
        with:
          name: proposals
      - run: pinhole apply --from proposals.json
        env:
          GITHUB_TOKEN: ${{ github.token }}
          # For threat detection.
          PINHOLE_PRIMARY_API_KEY: ${{ secrets.AGENT_API_KEY }}
