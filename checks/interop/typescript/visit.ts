// The `$BROWSER` of a sign-in: visit.ts URL [STOP_AT]. With STOP_AT, it prints the URL that it stopped at.

import { followSignIn } from "./browser.ts";

const [start, stopAt] = process.argv.slice(2);
const url = await followSignIn(new URL(start), stopAt);
if (stopAt !== undefined) console.log(url.href);
