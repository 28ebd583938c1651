"""Reads what a run's page shows."""

# The table holds only the latest epochs, so its length stops growing.
_LAST_EPOCH = "parseInt(document.querySelector('#epochs tbody tr:last-child th')?.textContent)"


def last_epoch_shown(page):
    return page.wait_for_function(f"() => {_LAST_EPOCH}").json_value()


def wait_for_epoch(page, number):
    page.wait_for_function(f"() => {_LAST_EPOCH} >= {number}")
