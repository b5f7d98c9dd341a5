// Fills a Redis with queues in each state that `cronctl queue` tells apart. Usage: node bullmq.js PACKAGE SOCKET
const [prefix, path] = process.argv.slice(2);
const options = { prefix, connection: { path } };

// Runs `action` with the clock an hour behind, so that nothing has to wait to be overdue.
async function anHourAgo(action) {
  const now = Date.now;
  Date.now = () => now() - 3_600_000;
  await action();
  Date.now = now;
}

async function bullmq() {
  const { Queue, Worker } = require(prefix);
  const queue = (name) => new Queue(name, options);
  const take = (name) => new Worker(name, null, options).getNextJob("token");
  const yearly = { pattern: "0 0 1 1 *" };

  await queue("main").upsertJobScheduler("Digest.send", { pattern: "0 8 1 1 *", tz: "Europe/Zurich" });
  await queue("main").upsertJobScheduler("report:eu:1:daily:0", yearly, { name: "report" });
  await queue("main").upsertJobScheduler("Rates.refresh", { every: 90_000, startDate: Date.now() + 86_400_000 });
  await queue("billing").upsertJobScheduler("Billing.collect", yearly);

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
  // A job that is taken and finished with no worker to add the next one.
  const careless = new Worker("stalled", null, options);
  Object.defineProperty(careless, "jobScheduler", { value: { upsertJobScheduler() {} } });
  await (await careless.getNextJob("token")).moveToCompleted("done", "token", false);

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
  }
}

async function bull() {
  const queue = (name) => new (require("bull"))(name, { prefix, redis: { path } });
  await queue("legacy").add("mail:digest", {}, { repeat: { cron: "0 0 1 1 *", tz: "Asia/Tokyo" } });
  await queue("legacy").add({}, { repeat: { every: 31_536_000_000 }, jobId: "one" });
  await anHourAgo(() => queue("legacy-idle").add("tick", {}, { repeat: { every: 60_000 } }));
  await queue("paused").pause();
}

(prefix === "bull" ? bull() : bullmq()).then(() => process.exit(0));
