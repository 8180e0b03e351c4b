# Copy this to .github/workflows/pathgate.yaml, and set APPS to the folder of your Applications.
# pathgate is not on npm, so set the repository variables PATHGATE_GIT_URL and PATHGATE_COMMIT for the job to build it.
# Keep the trigger: under pull_request_target, a fork's files would be read with a token that can write.
name: pathgate
on: pull_request
permissions: {}
concurrency:
  group: pathgate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    env:
      APPS: argocd
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          package-manager-cache: false
      - name: Install pathgate
        working-directory: ${{ runner.temp }}
        env:
          URL: ${{ vars.PATHGATE_GIT_URL }}
          COMMIT: ${{ vars.PATHGATE_COMMIT }}
        run: |
          git clone --quiet "${URL:?set the variable PATHGATE_GIT_URL}" pathgate
          cd pathgate
          git checkout --quiet "${COMMIT:?set the variable PATHGATE_COMMIT}"
          npm ci
          npm pack
          npm install --global ./pathgate-*.tgz

      - name: Find the affected Applications
        env:
          HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        run: |
          base=$(git merge-base "origin/$GITHUB_BASE_REF" "$HEAD_SHA")
          echo '<!-- pathgate -->' > "$RUNNER_TEMP/comment.md"
          pathgate affected --apps "$APPS" --ref "$GITHUB_BASE_REF" --markdown "$base" "$HEAD_SHA" >> "$RUNNER_TEMP/comment.md"
          cat "$RUNNER_TEMP/comment.md" >> "$GITHUB_STEP_SUMMARY"

      - name: Comment
        # A fork's token may not write, so its result is in the job's summary alone.
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- pathgate -->"))) | .id'
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then method=PATCH url="$issues/comments/$id"; else method=POST url="$issues/$NUMBER/comments"; fi
          gh api --silent --method "$method" "$url" --field "body=@$RUNNER_TEMP/comment.md"

      - name: Check what each Application watches
        if: ${{ !cancelled() }}
        run: pathgate doctor --apps "$APPS" --repo .
