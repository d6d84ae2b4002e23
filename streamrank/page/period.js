// Which time a board is about, if it has a window or a half-life.

const CALENDAR = { day: "Today", week: "This week", month: "This month" };

export function period({ window, half_life, time_zone = "UTC" }, { as_of, since }) {
  if (!as_of) return null;
  const local = (time) =>
    new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium", timeZone: time_zone });
  const parts = [
    window && (CALENDAR[window] ?? `The last ${window}`),
    half_life && `Half-life ${half_life}`,
    `${since ? `${local(since)} to` : "as of"} ${local(as_of)} ${time_zone}`,
  ];
  return parts.filter(Boolean).join(" · ");
}
