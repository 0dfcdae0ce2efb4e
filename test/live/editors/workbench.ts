import { join } from 'node:path'
import { vi } from 'vitest'

/** How long to wait for a condition, on a loaded machine. */
export const timeout = 90_000
export const until = check => vi.waitFor(check, { timeout, interval: 150 })

/** VS Code in a page, as a person uses it. */
export function workbench(page) {
  const input = page.locator('.quick-input-widget input')
  const rows = page.locator('.quick-input-widget .monaco-list-row')

  const row = hasText => rows.filter({ hasText }).first()
  const pick = label => row(label).click()
  /** Waits for the input box that says this, and gives its value. */
  async function asked(prompt) {
    await page.locator('.quick-input-widget').getByText(prompt).first().waitFor()
    return input.inputValue()
  }
  async function ask(key, text, label) {
    await page.locator('.statusbar').click({ position: { x: 700, y: 8 } })
    await page.keyboard.press(key)
    await input.fill(text)
    await pick(label)
  }
  /** Finds a webview's page by its panel, anew for each use, since a reload replaces it. */
  const view = panel =>
    until(async () => {
      for (const frame of page.frames().reverse()) {
        const body = frame.locator(`body[data-panel=${panel}]`)
        if (await body.count()) return body
      }
      throw new Error(`The view ${panel} is not shown.`)
    })
  return {
    row,
    pick,
    asked,
    view,
    run: command => ask('F1', `>${command}`, command),
    async open(name) {
      await ask('Control+P', name, name)
      await page.locator(`.monaco-editor.focused[data-uri$="/${name}"]`).waitFor()
    },
    /** Answers the input box that has this prompt. */
    async answer(prompt, text) {
      await asked(prompt)
      await input.fill(text)
      await input.press('Enter')
    },
    async say(text) {
      const message = (await view('chat')).getByRole('textbox', { name: 'Message' })
      await message.fill(text)
      await message.press('Enter')
    },
    /** Clicks until the button is gone, since a request that has just appeared takes no click. */
    async allow(button) {
      await button.waitFor()
      await until(async () => {
        await button.click({ timeout: 1000 }).catch(() => {})
        await button.waitFor({ state: 'hidden', timeout: 1000 })
      })
    },
    togglePane: name => page.locator('.pane-header').getByText(name, { exact: true }).click(),
    async widenSideBar() {
      const { x, width } = await page.locator('.part.sidebar').boundingBox()
      await page.mouse.move(x + width, 400)
      await page.mouse.down()
      await page.mouse.move(x + 420, 400)
      await page.mouse.up()
    },
    /** In both themes, if `TAPLOOP_SCREENSHOTS` names a folder. */
    async screenshots(name) {
      const folder = process.env.TAPLOOP_SCREENSHOTS
      for (const colorScheme of folder ? ['dark', 'light'] : []) {
        await page.emulateMedia({ colorScheme })
        await (await view('chat'))
          .locator(`:scope.vscode-${colorScheme}`)
          .waitFor({ state: 'attached' })
        await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`) })
      }
    },
    toast: text => page.locator('.notification-toast').filter({ hasText: text }),
    tab: name => page.locator('.tabs-container .tab').filter({ hasText: name }),
    editorAction: name => page.locator('.editor-actions').getByRole('button', { name }),
    diff: side => page.locator(`.monaco-diff-editor .editor.${side} .view-lines`).last(),
  }
}
