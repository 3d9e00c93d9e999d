// A scripted browser for sign-ins on loopback. It keeps cookies, and approves the OAuth proxy's consent page.

import assert from "node:assert/strict";

/** Follows a sign-in from `start`. Returns the first URL that begins with `stopAt`, or else the last one. */
export async function followSignIn(start: URL, stopAt?: string): Promise<URL> {
  const cookies = new Map<string, string>();
  let url = start;
  let body: URLSearchParams | undefined;
  for (let hops = 0; stopAt === undefined || !url.href.startsWith(stopAt); hops++) {
    assert(hops < 12 && url.hostname === "127.0.0.1", `not visiting ${url.href}`);
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response: Response = await fetch(url, { redirect: "manual", headers, ...(body && { method: "POST", body }) });
    for (const line of response.headers.getSetCookie()) {
      cookies.set(line.split("=")[0], line.split(";")[0]);
    }
    const [location, page] = [response.headers.get("location"), await response.text()];
    assert(location !== null || response.ok, page);
    const request = /name="request" value="([^"]+)"/.exec(page)?.[1];
    body = request === undefined ? undefined : new URLSearchParams({ request, action: "approve" });
    if (location === null && body === undefined) break;
    url = new URL(location ?? "/oauth/consent", url);
  }
  return url;
}
