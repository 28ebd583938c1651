"""Reads what a run's page shows."""

# The epochs of the overview's median, and the one of warm-up.
_STEADY = "document.getElementById('figures')?.textContent.match(/median of (\\d+)/)?.[1]"
_LAST_EPOCH = f"1 + parseInt({_STEADY})"


def last_epoch_shown(page):
    return page.wait_for_function(f"() => {_LAST_EPOCH}").json_value()


def wait_for_epoch(page, number):
    page.wait_for_function(f"() => {_LAST_EPOCH} >= {number}")


def open_tab(page, name):
    page.get_by_label("Parts of the run").get_by_role("link", name=name).click()
