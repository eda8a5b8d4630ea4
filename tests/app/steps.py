"""What a user does in the app."""

import shlex


def settle(page):
    page.wait_for_function("() => document.body.ariaBusy !== 'true' && document.getElementById('progress').hidden")


def give(page, *paths, field="#pick"):
    page.set_input_files(field, paths)
    settle(page)


def tick(page, column, *values):
    for details in (page.locator("#filters"), page.locator(f"#filters details:has([name='mode:{column}'])")):
        details.evaluate("details => details.open = true")
    for value in values:
        page.check(f"[name='ticked:{column}'][value='{value}']")


def fill(page, **fields):
    for name, value in fields.items():
        field = page.locator(f"#asking [name={name}]:enabled")
        field.evaluate("field => field.closest('details')?.setAttribute('open', '')")
        field.fill(value)


def answer(page):
    """Ask, and give the JSON of the answer."""
    page.click("#answer-it")
    settle(page)
    assert page.locator("#answer .problem, #refusal:visible").all_inner_texts() == []
    return fetched(page, "#json").json()


def fetched(page, link):
    return page.request.get(page.url + page.get_attribute(link, "href"))


def repeated(page, command, folder):
    """Run the copied command in `folder`, which is the current one, with the files that the page offers for it."""
    for link in page.locator(".needed").all():
        content = page.request.get(page.url + link.get_attribute("href")).body()
        (folder / link.text_content().removeprefix("Download ")).write_bytes(content)
    status, result, errors = command(*shlex.split(page.text_content("#command"))[1:-2], "--json")
    assert status == 0, errors
    return result


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
