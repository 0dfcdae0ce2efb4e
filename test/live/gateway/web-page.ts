// The web interface, as a person uses it.
import { join } from 'node:path'

export const [wide, phone] = [
  { width: 1000, height: 690 },
  { width: 360, height: 640 },
]

/** With a folder in `TAPLOOP_SCREENSHOTS`, saves the page wide and narrow, light and dark. */
export async function screenshots(page, name) {
  const folder = process.env.TAPLOOP_SCREENSHOTS
  if (!folder) return
  const before = page.viewportSize()
  for (const colorScheme of ['dark', 'light'])
    for (const size of [wide, phone]) {
      await page.emulateMedia({ colorScheme })
      await page.setViewportSize(size)
      const path = join(folder, `${name}-${size.width}-${colorScheme}.png`)
      await page.screenshot({ path, caret: 'initial' })
    }
  await page.setViewportSize(before)
}

export const button = (page, name) => page.getByRole('button', { name })
export const overflowing = page =>
  page
    .locator(':is(main, header) :is(a, button, input, textarea, p, pre, td)')
    .evaluateAll(all => all.filter(each => each.getBoundingClientRect().right > innerWidth).length)

/** The controls on the screen that are too small for a thumb. */
export const tooSmall = page =>
  page
    .locator(':is(button, summary, textarea, nav a, label, .tl-field input):visible')
    .evaluateAll(all =>
      all
        .filter(each => Math.min(each.offsetWidth, each.offsetHeight) < 44)
        .map(each => each.ariaLabel ?? each.textContent),
    )

export async function logIn(page, url, key) {
  await page.goto(url)
  await page.locator('input[type=password]:focus').waitFor()
  await page.keyboard.insertText(key)
  await page.keyboard.press('Enter')
}

export async function say(page, text) {
  await page.locator('textarea:focus').waitFor()
  await page.keyboard.insertText(text)
  await page.keyboard.press('Enter')
}
