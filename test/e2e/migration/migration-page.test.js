import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { useScratch } from "../../lab/scratch.js";
import { hawser, ingress } from "../../lab/suite.js";

const HOSTILE = `</pre></script><script>window.ran = 1</script><img src="x" onerror="window.ran = 1">&amp; '"`;
const old = (name, namespace, nginx) => ingress(name, { className: "nginx", namespace, nginx });
const OBJECTS = [
  old("cart", "shop", { "proxy-body-size": "8m", "enable-cors": "true" }),
  old("search", "shop", { "proxy-read-timeout": "90s" }),
  old("wiki", "tools", { "enable-influxdb": "true", "proxy-read-timeout": "5m" }),
  old("hostile", "tools", { "allowlist-source-range": HOSTILE }),
  old("plain", "tools"),
];

const { write } = useScratch();
const [requests, complaints] = [[], []];
let browser, page, url;

beforeAll(async () => {
  const { stdout } = hawser(["migrate", "--format", "html", write(`"><b>.json`, OBJECTS)]);
  url = pathToFileURL(write("report.html", stdout)).href;
  browser = await chromium.launch({ executablePath: process.env.LAB_CHROMIUM });
  page = await browser.newPage();
  page.on("request", (request) => requests.push(request.url()));
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.message));
});
beforeEach(() => page.goto(url));
afterAll(() => browser?.close());

const shown = () => page.locator("details:not([hidden]) summary b").allTextContents();

test("it needs nothing else, and shows the gravest first", async () => {
  expect(await shown()).toEqual(["tools/hostile", "tools/wiki", "shop/search", "shop/cart", "tools/plain"]);
  expect(await page.locator("#headline").textContent()).toBe("1 of 5 objects must be fixed before the move.");
  expect([new Set(requests), complaints]).toEqual([new Set([url]), []]);
});

test("the chart is drawn to scale, in four colours", async () => {
  const chart = page.getByRole("img", { name: "Objects: 1 blocking, 1 dropped, 1 differs, 2 unchanged" });
  const bars = await chart
    .locator("rect")
    .evaluateAll((all) => all.map((one) => [one.getBBox().width, getComputedStyle(one).fill]));
  expect(bars.map(([width]) => Math.round((100 * width) / bars[0][0]))).toEqual([100, 100, 100, 200]);
  expect(new Set(bars.map(([, colour]) => colour)).size).toBe(4);
});

test("filters and search narrow the list together", async () => {
  await page.getByLabel("Namespace").selectOption("tools");
  await page.getByRole("checkbox", { name: "blocking" }).uncheck();
  expect(await shown()).toEqual(["tools/wiki", "tools/plain"]);
  await page.getByRole("searchbox").fill("TIMEOUT 5m");
  expect([await shown(), await page.getByRole("status").textContent()]).toEqual([["tools/wiki"], "1 of 5 shown"]);
  await page.getByRole("searchbox").fill("cart");
  expect([await shown(), await page.getByText("No object matches.").isVisible()]).toEqual([[], true]);
  expect(await page.getByText("tools/wiki").isVisible()).toBe(false);
});

test("a frequent cause leads to its objects", async () => {
  await page.getByRole("button", { name: "proxy-read-timeout" }).click();
  expect(await shown()).toEqual(["tools/wiki", "shop/search"]);
});

test("it says what was read, and when", async () => {
  expect(await page.locator("#origin").textContent()).toMatch(
    /^Read from .*"><b>.json on \d{4}-\d\d-\d\d at \d\d:\d\d UTC.$/,
  );
});

test("each namespace has its counts, the gravest first, and leads to its objects", async () => {
  const rows = await page
    .locator("#namespaces tr")
    .evaluateAll((all) => all.map(({ cells }) => [...cells].map((cell) => cell.textContent).join(" ")));
  expect(rows).toEqual(["2 namespaces blocking dropped differs unchanged", "tools 1 1 0 1", "shop 0 0 1 1"]);
  await page.getByRole("button", { name: "shop" }).click();
  expect(await shown()).toEqual(["shop/search", "shop/cart"]);
});

test("tenant text is shown as written", async () => {
  expect(await page.locator("details pre").first().textContent()).toBe(HOSTILE);
  expect(await page.evaluate(() => [window.ran, document.images.length, document.scripts.length])).toEqual([
    undefined,
    0,
    1,
  ]);
  expect(await page.locator("summary").first().textContent()).toContain(`"><b>.json`);
});

test("it fits a phone", async () => {
  await page.setViewportSize({ width: 375, height: 700 });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
});
