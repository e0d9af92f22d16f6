// Keeps a page current. On each event from kld it fetches the page again, and swaps in the parts that are marked data-live.

const address = document.body.dataset.events;
const indicator = document.getElementById("live");
const retryAfter = 5000;

let stream;
let retry;
let isFetching = false;
let isOutdated = false;

function show(isLive) {
  indicator.hidden = false;
  indicator.textContent = isLive ? "Live" : "Reconnecting…";
  indicator.classList.toggle("broken", !isLive);
}

function disconnect() {
  stream?.close();
  clearTimeout(retry);
}

// A hidden tab keeps no stream, since a browser opens only six connections to one server over HTTP/1.
function connect() {
  disconnect();
  if (document.hidden) return;

  stream = new EventSource(address);
  stream.addEventListener("refresh", refresh);
  stream.addEventListener("ended", () => {
    disconnect();
    location.reload();
  });

  stream.addEventListener("error", () => {
    show(false);

    // The browser tries again by itself, unless it was refused. Then the session may have ended, which a refresh finds out.
    if (stream.readyState === EventSource.CLOSED) {
      retry = setTimeout(() => refresh().then(connect), retryAfter);
    }
  });
}

async function refresh() {
  isOutdated = true;
  if (isFetching) return;

  isFetching = true;
  try {
    while (isOutdated) {
      isOutdated = false;
      await fetchAndSwap();
    }
  } catch {
    show(false);
  }
  isFetching = false;
}

async function fetchAndSwap() {
  const response = await fetch(location.href);

  // The page itself explains that the session has ended, or that the state is gone or now encrypted.
  if (response.redirected || [403, 404, 409].includes(response.status)) {
    disconnect();
    location.reload();
    return;
  }

  show(response.ok && stream.readyState === EventSource.OPEN);
  if (!response.ok) return;

  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && !fresh.isEqualNode(part)) swap(part, fresh);
  }
}

// swap keeps the keyboard's place.
function swap(part, fresh) {
  const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  part.replaceWith(fresh);

  const links = [...fresh.querySelectorAll("a[href]:not([tabindex])")];
  links.find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

if (address) {
  document.addEventListener("visibilitychange", connect);
  window.addEventListener("pagehide", disconnect);
  connect();
}
