// Opens the JupyterLab at the given URL, runs a cell in a new notebook, and prints its output.
import { laptop, launch } from "./browser.mjs";

const [url, code] = process.argv.slice(2);
const browser = await launch();
try {
  const page = await browser.newPage({ viewport: laptop });
  page.setDefaultTimeout(180_000);
  await page.goto(url);
  await page.locator('.jp-LauncherCard[data-category="Notebook"]').first().click();
  await page.getByText("| Idle").waitFor();
  await page.locator(".jp-Notebook .cm-content").fill(code);
  await page.keyboard.press("Shift+Enter");
  console.log(await page.locator(".jp-OutputArea-output").innerText());
} finally {
  await browser.close();
}
