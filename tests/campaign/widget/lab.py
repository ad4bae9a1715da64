"""A JupyterLab on this machine only, and a Chromium that shows one notebook in it."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager

PATIENCE = 120_000  # ms, for any one step
SERVER_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.expose_app_in_browser=True",
    "--ServerApp.jpserver_extensions=jupyter_lsp=False",
]
BROWSER_OPTIONS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def notebook(folder, cells):
    """A page with these cells, whose kernel is ready and works in the folder."""
    from playwright.sync_api import expect, sync_playwright  # which the other tests do without

    chromium = shutil.which("chromium")
    assert chromium, "This test needs chromium on PATH."
    expect.set_options(timeout=PATIENCE)
    write_notebook(folder / "labeling.ipynb", cells)
    with server(folder) as (address, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_OPTIONS)
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.set_default_timeout(PATIENCE)
        page.goto(f"{address}/doc/tree/labeling.ipynb?token={token}")
        wait_for_kernel(page)
        yield page
        browser.close()


@contextmanager
def server(folder):
    """Its address and token. It reads nobody's settings."""
    token = secrets.token_hex()
    own = {f"JUPYTER_{name}_DIR": str(folder / name) for name in ["CONFIG", "DATA", "RUNTIME"]}
    settings = folder / "CONFIG/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    no_news = {"fetchNews": "false", "checkForUpdates": False}
    (settings / "notification.jupyterlab-settings").write_text(json.dumps(no_news))
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *SERVER_OPTIONS],
        cwd=folder,
        env=os.environ | own | {"JUPYTER_TOKEN": token},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield read_address(process.stderr), token
        finally:
            process.terminate()
            print(process.communicate()[1])  # pytest shows it after a failure


def read_address(log):
    for line in log:
        print(line, end="")
        if found := re.search(r"http://127\.0\.0\.1:[1-9]\d*", line):
            return found[0]
    raise AssertionError("JupyterLab did not start.")


def write_notebook(path, cells):
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    content = {
        "cells": [blank | {"source": source} for source in cells],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "nbformat": 4,
        "nbformat_minor": 4,
    }
    path.write_text(json.dumps(content))


def wait_for_kernel(page):
    page.wait_for_function(
        """() => {
            const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
            return kernel?.status === "idle" && !document.querySelector("#jupyterlab-splash");
        }"""
    )


def restart_kernel(page):
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    wait_for_kernel(page)


def run_cell(page, number):
    page.locator(".jp-Cell .cm-content").nth(number).click()
    page.keyboard.press("Shift+Enter")
