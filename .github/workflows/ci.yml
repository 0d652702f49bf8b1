name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    name: Every test, on Linux and under Wine
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container: debian:12 # The tests' stand-ins are for its Wine 8.
    steps:
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends bzip2 ca-certificates git python3
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && .ci/run

  build:
    name: Build the apps
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq gcc-mingw-w64-x86-64 nsis python3-venv
      - run: python3 bootstrap.py lint
      - run: .venv/bin/python scripts/build_windows.py
      - run: .venv/bin/python scripts/build_linux.py
      - uses: actions/upload-artifact@v4
        with:
          name: apps
          path: dist/
          if-no-files-found: error

  windows:
    name: The engine on Windows, Python ${{ matrix.python }}
    runs-on: windows-2025
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Keep the store under a name that is not ASCII
        run: printf 'ORTDOCTOR_HOME=%s\\Zoë Юля\\ortdoctor\n' "$RUNNER_TEMP" >> "$GITHUB_ENV"
      - name: With no GPU, set-up ends on a proven CPU pack
        run: |
          python bootstrap.py setup --yes --json | jq -e '.pack == "cpu"'
          python bootstrap.py packs verify
          python bootstrap.py run -- python -c "import onnxruntime; assert 'packs' in onnxruntime.__file__"
      - name: The store that this elevated set-up made is the user's without elevation too
        shell: pwsh
        run: |
          $user = [Security.Principal.WindowsIdentity]::GetCurrent().User
          $modify = [Security.AccessControl.FileSystemRights]::Modify
          $inside = @(Get-ChildItem -LiteralPath $env:ORTDOCTOR_HOME -Recurse -Depth 2)
          if ($inside.Name -notcontains "pack.json") { throw "The store holds no pack." }
          foreach ($item in @(Get-Item -LiteralPath $env:ORTDOCTOR_HOME) + $inside) {
            $list = Get-Acl -LiteralPath $item.FullName
            $own = $list.GetAccessRules($true, $true, [Security.Principal.SecurityIdentifier]) | Where-Object {
              $_.IdentityReference -eq $user -and $_.AccessControlType -eq "Allow" -and
                $_.FileSystemRights.HasFlag($modify)
            }
            if (-not $own) { throw "The access list of $($item.FullName) does not name the user: $($list.Sddl)" }
          }
      - name: The CUDA pack installs and loads, and the missing driver is named
        run: |
          python bootstrap.py setup --yes --json --pack cuda13 > cuda.json || test $? = 1
          jq -e '.pack == "cpu" and .findings[0].cause == "driver-missing"' cuda.json
          python bootstrap.py packs remove cuda13
      - name: A pack that a program is using is not removed
        run: |
          program="import onnxruntime, subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]])"
          python bootstrap.py run -- python -c "$program" bootstrap.py packs remove cpu --json |
            jq -e '.findings[0].cause == "in-use"'

  windows-app:
    name: The installer on Windows
    needs: build
    runs-on: windows-2025
    timeout-minutes: 15
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: apps
      - name: Install, prove the CPU pack, open the window, uninstall
        shell: pwsh
        run: |
          $PSNativeCommandUseErrorActionPreference = $true
          $app = "$env:LOCALAPPDATA\Programs\ortdoctor"
          Start-Process (Get-Item *-installer.exe) /S -Wait
          & "$app\ortdoctor.exe" setup --yes --pack cpu
          $window = Start-Process "$app\ortdoctor-gui.exe" -PassThru
          Start-Sleep 20
          $window.Refresh()
          if ($window.MainWindowTitle -notlike "ortdoctor*") { throw "No window opened." }
          $null = $window.CloseMainWindow()
          if (-not $window.WaitForExit(20000)) { throw "The window did not close." }
          Start-Process "$app\uninstall-ortdoctor.exe" /S -Wait
          if (Test-Path "$app\python") { throw "The uninstaller left files." }
          if (-not (Test-Path "$env:LOCALAPPDATA\ortdoctor\packs")) { throw "The packs were deleted unasked." }

  linux-app:
    name: The archive on ${{ matrix.image }}, with no Python
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        image: ["ubuntu:22.04", "fedora:latest"]
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: apps
      - name: Prove the CPU pack
        env:
          IMAGE: ${{ matrix.image }}
        run: |
          tar -xzf ./*.tar.gz
          docker run --rm -v "$PWD/ortdoctor:/app:ro" "$IMAGE" /app/ortdoctor setup --yes --pack cpu
