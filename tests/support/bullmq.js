// Fills a Redis with queues in each state that `cronctl queue` tells apart.
// Usage: node bullmq.js PACKAGE SOCKET [work | serve LOG | evaluate QUEUE CODE]
const [prefix, path, step, ...rest] = process.argv.slice(2);
const options = { prefix, connection: { path } };
const library = require(prefix);
const queue = (name) =>
  prefix === "bull" ? new library(name, { prefix, redis: { path } }) : new library.Queue(name, options);

// Runs `action` with the clock an hour behind, so that nothing has to wait to be overdue.
async function anHourAgo(action) {
  const now = Date.now;
  Date.now = () => now() - 3_600_000;
  await action();
  Date.now = now;
}

// Takes and finishes a job, as a worker that fails to add the next one.
async function finishWithoutNext(name) {
  const worker = new library.Worker(name, null, options);
  Object.defineProperty(worker, "jobScheduler", { value: { upsertJobScheduler() {} } });
  await (await worker.getNextJob("token")).moveToCompleted("done", "token", false);
}

async function bullmq() {
  const { Worker } = library;
  const take = (name) => new Worker(name, null, options).getNextJob("token");
  const yearly = { pattern: "0 0 1 1 *" };

  await queue("main").upsertJobScheduler("Digest.send", { pattern: "0 8 1 1 *", tz: "Europe/Zurich" });
  await queue("main").upsertJobScheduler("report:eu:1:daily:0", yearly, { name: "report" });
  await queue("main").upsertJobScheduler("Rates.refresh", { every: 90_000, startDate: Date.now() + 86_400_000 });
  await queue("billing").upsertJobScheduler("Billing.collect", yearly);
  process.env.TZ = "Asia/Tokyo";
  await queue("tokyo").upsertJobScheduler("utc", { ...yearly, utc: true });
  await queue("tokyo").upsertJobScheduler("local", yearly);
  process.env.TZ = "UTC";

  await anHourAgo(async () => {
    for (const name of ["idle", "paused", "busy", "stalled"]) {
      await queue(name).upsertJobScheduler("tick", { pattern: "* * * * *" });
    }
    await queue("spent").upsertJobScheduler("once", { pattern: "* * * * *", limit: 1 });
    await queue("busy").add("slow", {});
    await take("busy");
  });
  await queue("paused").pause();
  await (await take("spent")).moveToCompleted("done", "token", false);
  await finishWithoutNext("stalled");

  for (let number = 1; number <= 7; number++) {
    await queue("failing").add(`charge${number}`, {});
    const error = new Error(`no route to postgres://app:hunter2@db/app\n\x1b[2J(${number})`);
    await (await take("failing")).moveToFailed(error, "token", false);
  }

  if (prefix === "bullmq5") {
    await queue("legacy").add("cleanup", {}, { repeat: yearly });
    await queue("legacy").add("sync", {}, { repeat: { pattern: "0 0 1 2 *" }, jobId: "tenant-1" });
    await queue("legacy").add("sync", {}, { repeat: { pattern: "0 0 1 2 *" }, jobId: "tenant-2" });
    await queue("legacy").add("poll", {}, { repeat: { every: 31_536_000_000, key: "own-key" } });
    await anHourAgo(() => queue("legacy").add("limited", {}, { repeat: { every: 60_000, limit: 1 } }));
    await (await take("legacy")).moveToCompleted("done", "token", false);
    await queue("edited").add("cleanup", {}, { repeat: { pattern: "0 0 1 6 *" } });
    await queue("edited").add("cleanup", {}, { repeat: yearly });
    await anHourAgo(() => queue("legacy-idle").add("tick", {}, { repeat: { every: 60_000 } }));
    await anHourAgo(() => queue("legacy-stalled").add("tick", {}, { repeat: { every: 60_000 } }));
    await finishWithoutNext("legacy-stalled");
  }
}

async function bull() {
  await queue("legacy").add("mail:digest", {}, { repeat: { cron: "0 0 1 1 *", tz: "Asia/Tokyo" } });
  await queue("legacy").add({}, { repeat: { every: 31_536_000_000 }, jobId: "a:b" });
  await anHourAgo(() => queue("legacy-idle").add("tick", {}, { repeat: { every: 60_000 } }));
  await anHourAgo(() => queue("legacy-stalled").add("tick", {}, { repeat: { every: 60_000 } }));
  await queue("legacy-stalled").client.del("bull:legacy-stalled:delayed");
  await queue("paused").pause();
}

// Declares a job in each way that this release has, and lets a real worker run every one of them.
async function work() {
  const worked = queue("worked");
  const cron = prefix === "bull" ? "cron" : "pattern";
  const eachSecond = { [cron]: "* * * * * *" };
  const waitingFor = new Set();
  const add = (name, repeat, more) => waitingFor.add(name) && worked.add(name, {}, { repeat: { ...repeat }, ...more });

  if (prefix !== "bullmq6") {
    await add("digest", eachSecond);
    await add("mail:eu", { every: 500 }, { jobId: "a:b" });
    await add("zoned", { ...eachSecond, tz: "Asia/Tokyo", endDate: "2100-01-01" });
    await add("utc", { ...eachSecond, utc: true });
    await add("keyed", { ...eachSecond, key: "own-key" });
    await add("left-behind", { every: 700 });
  }
  if (worked.upsertJobScheduler) {
    await worked.upsertJobScheduler("by-id", eachSecond, { name: "template" });
    await worked.upsertJobScheduler("by-interval", { every: 500 });
    await worked.upsertJobScheduler("old-id", { every: 900 });
    ["template", "by-interval", "old-id"].forEach((name) => waitingFor.add(name));
  }

  await new Promise((done) => {
    const run = async (job) => waitingFor.delete(job.name) && waitingFor.size === 0 && done();
    prefix === "bull" ? worked.process("*", run) : new library.Worker("worked", run, options);
  });
}

// A worker that stays up, with a schedule that succeeds and one that fails. Each run adds its name to the log.
function serve(log) {
  const run = async (job) => {
    require("fs").appendFileSync(log, `${job.name}\n`);
    if (job.name === "broken") throw new Error("the bank is down");
  };
  new library.Worker("served", run, options);
  queue("served").upsertJobScheduler("payout", { every: Number(process.env.PERIOD) * 1000 });
  queue("served").upsertJobScheduler("broken", { pattern: "* * * * * *" });
  return new Promise(() => {});
}

const evaluate = (name, code) => new Function("queue", `return ${code}`)(queue(name));
const main = { work, serve, evaluate }[step] ?? (prefix === "bull" ? bull : bullmq);
main(...rest).then(() => process.exit(0));
