// Throughput, lag, μ and C over time.

import { fill, find, list } from "./dom.js";
import { axis, brief, duration, fixed } from "./format.js";

const CHARTS = [
  { key: "rate", title: "Throughput", meaning: "events a second", digits: 0, fromZero: true },
  { key: "lag", title: "Lag", meaning: "records to read", digits: 0, fromZero: true },
  { key: "mean", title: "μ", meaning: "prior mean", digits: 4 },
  { key: "weight", title: "C", meaning: "prior weight, in votes", digits: 2 },
];

export function drawCharts(samples) {
  list(find("#charts"), "chart", CHARTS, (chart) => chart.key, (figure, chart) => {
    const points = samples.map((sample) => ({ time: sample.time, value: sample[chart.key] }));
    drawChart(figure, chart, points.filter(({ value }) => Number.isFinite(value)));
  });
}

function drawChart(figure, { title, meaning, digits, fromZero }, points) {
  fill(figure, { title, meaning });
  if (!points.length) return fill(figure, { value: "–", span: "no samples yet" });

  const values = points.map((point) => point.value);
  const range = fromZero ? axis([0, ...values], 2) : axis(values, 2 * 10 ** -digits);
  const last = points.at(-1);
  const seconds = Math.max(last.time - points[0].time, 1);
  const x = ({ time }) => 100 - (100 * (last.time - time)) / seconds;
  const y = ({ value }) => 100 - 100 * range.share(value);
  const line = `M${points.map((point) => `${x(point).toFixed(2)},${y(point).toFixed(2)}`).join("L")}`;
  const [low, high] = [range.low, range.high].map((end) =>
    end >= 1e4 && fromZero ? brief(end) : fixed(end, range.digits),
  );

  const svg = find("svg", figure);
  find(".line", svg).setAttribute("d", line);
  // A filled area suggests an amount, which misleads unless the axis starts at zero.
  find(".area", svg).setAttribute("d", fromZero ? `${line}V100H${x(points[0])}Z` : "");
  svg.ariaLabel = `${title}, between ${low} and ${high} over the last ${duration(seconds)}`;
  fill(figure, { low, high });

  /** Show the value under the pointer, or else the latest. */
  function readOut() {
    const point = points.find((each) => x(each) >= svg.pointedAt);
    const { value } = point ?? last;
    find(".cursor", svg).setAttribute("d", point ? `M${x(point)},0V100` : "");
    fill(figure, {
      value: fixed(value, value > 0 && value < 1 ? Math.max(digits, 1) : digits),
      span: point ? `${duration(last.time - point.time)} ago` : `last ${duration(seconds)}`,
    });
  }
  svg.onpointermove = svg.onpointerleave = ({ type, offsetX }) => {
    svg.pointedAt = type === "pointermove" ? (100 * offsetX) / svg.clientWidth : undefined;
    readOut();
  };
  readOut();
}
