"""Checks the open page with axe-core."""

from axe_playwright_python.sync_playwright import Axe

CHARTS_DRAWN = "() => [...document.querySelectorAll('.chart')].every(chart => chart.data)"


def serious_violations(page):
    page.wait_for_function(CHARTS_DRAWN)
    return [
        (page.url, violation["id"], node["html"][:120], node["failureSummary"][:300])
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"][:3]
    ]
