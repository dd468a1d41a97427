// Draws the whole page from its data, wherever that came from.

let shown = JSON.parse(find("#data").textContent);

function headline({ summary, profile, settings }, rows, [leading]) {
  if (leading) return verdict(rows, leading, titleOf(leading, settings));
  if (summary?.events) return ["Nothing was measured", "No event was ranked under these settings."];
  if (!profile?.events) return ["No events", "There are no figures until there are events."];
  return [`${counted(profile.events, "event")} by ${counted(profile.users, "user")}`, ""];
}

function extent({ summary, profile, timeline }) {
  const counts = summary?.events
    ? [
        counted(summary.events, "event"),
        `${whole(summary.ranked)} ranked`,
        counted(summary.sessions, "session"),
      ]
    : [];
  const period =
    profile?.first_time != null &&
    !profile.is_partial &&
    `${instant(profile.first_time)} to ${instant(profile.last_time)}`;
  const hint = timeline?.times.length === 1 && "all in one window, so nothing is drawn over time";
  return [...counts, period, hint].filter(Boolean).join(" · ");
}

function draw(data = shown) {
  shown = data;
  const figures = data.summary ? measured(data.summary) : [];
  const rows = figures.length ? inOrder(data.summary, figures[0]) : [];
  if (!figures.includes(view.figure)) view.figure = figures[0];
  if (!view.hasChosenModels) chooseModels(rows.slice(0, COLOURS).map((row) => row.index));

  const [answer, margin] = headline(data, rows, figures);
  document.title = `${data.title} · streamjob`;
  fill("#title", data.title);
  fill("#verdict", answer);
  fill("#margin", margin || null);
  fill("#extent", extent(data));
  if (reveal("#leaderboard", rows.length)) drawLeaderboard(data, rows, figures);
  if (reveal("#timeline", rows.length && data.timeline?.times.length > 1)) drawTimeline(data, rows, figures);
  drawComparisons(data, rows);
  if (reveal("#profile", data.profile?.events)) drawProfile(data.profile);
  reveal("#run", true);
  drawRun(data);
}

// A canvas follows neither the page's width nor its colours by itself.
let width = document.body.clientWidth;
new ResizeObserver(() => {
  if (shown && width !== document.body.clientWidth) requestAnimationFrame(() => draw());
  width = document.body.clientWidth;
}).observe(document.body);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => shown && draw());

if (shown) draw();
else poll();
