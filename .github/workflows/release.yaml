name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-latest
    steps:
    - uses: actions/checkout@v7
      with:
        fetch-depth: 0
    - uses: actions/setup-go@v7
      with:
        go-version-file: .go-version
    - name: Test and lint
      run: .ci/run
    - name: Publish the archives
      run: '"$(hack/tool.sh goreleaser)" release --clean --timeout 1h'
      env:
        GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
    - name: Attach the krew manifest
      run: gh release upload "$GITHUB_REF_NAME" dist/krew/owners.yaml
      env:
        GH_TOKEN: ${{ secrets.GITHUB_TOKEN }}
