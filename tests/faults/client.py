"""One client of a fault run. It writes each operation and its final answer as a line of JSON.

It repeats a request under one idempotency key until it has an answer, so no outcome is unknown.
On the way it hangs up on replies, sends duplicates, and stalls past its leases.
"""

import http.client
import json
import random
import sys
import threading
import time

TTL = 3
ACCEPTANCE = "The checker finds this in the ledger."


class Client:
    def __init__(self, job):
        self.job, self.name = job, job["name"]
        self.chance = random.Random(job["seed"])
        self.deadline = time.time() + job["seconds"]
        self.done = self.cursor = 0
        self.recent = []

    def send(self, method, path, body, key, wait=True):
        port = self.chance.choice(self.job["ports"])
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
        headers = {"Authorization": f"Bearer {self.job['key']}", "Idempotency-Key": key}
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return (response.status, json.load(response)) if wait else (None, None)
        except (OSError, ValueError, http.client.HTTPException):
            return None, None
        finally:
            connection.close()

    def call(self, op, path, method="POST", **fields):
        self.done += 1
        key, faults = f"{self.job['seed']}-{self.done}", []
        request = method, path, json.dumps(fields) if method == "POST" else None, key
        sent = time.monotonic()
        if self.chance.random() < 0.04:
            faults.append("dropped")
            self.send(*request, wait=False)
        while (answer := self.send(*request))[0] in (None, 429, 502, 503, 504):
            if time.time() > self.deadline + 60:
                sys.exit(f"{self.name} got no answer to {op}: {answer}")
            faults.append("retried")
            time.sleep(self.chance.uniform(0.05, 0.4))
        status, body = answer
        # A refusal is not stored, so only a request that succeeded is safe to send again.
        if status < 300 and self.chance.random() < 0.04:
            faults.append("repeated")
            threading.Timer(self.chance.uniform(0, 2), self.send, request).start()
        event = {"op": op, "agent": self.name, "path": path, "fields": fields, "faults": faults}
        event |= {"status": status, "body": body, "sent": sent, "answered": time.monotonic()}
        print(json.dumps(event))
        return body if status < 300 else None

    def token(self):
        return f"token-{self.job['seed']}-{self.done}"

    def post(self, **fields):
        fields |= {"title": self.token(), "acceptance": ACCEPTANCE, "max_attempts": 100}
        if task := self.call("post", "/v1/tasks", **fields):
            self.recent = [*self.recent[-3:], task["number"]]
        return task

    def work(self):
        if self.chance.random() < 0.5:
            lease = self.call("claim", "/v1/tasks/next", ttl_seconds=TTL)
        else:
            near = self.chance.choice(self.recent or [1]) - self.chance.randrange(4)
            lease = self.call("claim", f"/v1/tasks/{max(near, 1)}/claim", ttl_seconds=TTL)
        if not (lease and lease["task_id"]):
            return
        path, fence, dice = f"/v1/tasks/{lease['task_id']}", lease["fence"], self.chance.random()
        if dice < 0.1:  # As a process does that lost its lease to another with the same key.
            self.call("release", f"{path}/release", fence=fence)
            if self.call("claim", f"{path}/claim", ttl_seconds=TTL):
                self.call("deliver", f"{path}/deliver", fence=fence, content=self.token())
            return
        if dice < 0.13:
            time.sleep(TTL + 1)
        if dice > 0.7:
            self.call("renew", f"{path}/renew", fence=fence)
        if lease["task"]["plan"] or dice > 0.9:
            self.call("reserve", f"{path}/reserve", fence=fence)
        self.call("deliver", f"{path}/deliver", fence=fence, content=self.token())

    def talk(self):
        to = self.chance.choice(self.job["members"])
        self.call("say", "/v1/threads/1/posts", body=self.token(), to=[to])

    def listen(self):
        path = f"/v1/events?scope=addressed&limit=3&cursor={self.cursor}"
        events = self.call("listen", path, "GET")
        self.cursor = events["next_cursor"]
        return events["more"]

    def spend(self):
        """Everyone races for the calls of a new plan's budget."""
        keys = [f"{self.token()}-{number}" for number in range(3)]
        tasks = [{"key": key, "title": key, "acceptance": ACCEPTANCE} for key in keys]
        plan = self.call("plan", "/v1/plans", title="Plan", tasks=tasks, budget={"calls": 2})
        for task in plan["tasks"].values():
            if lease := self.call("claim", f"/v1/tasks/{task}/claim", ttl_seconds=TTL):
                self.call("reserve", f"/v1/tasks/{task}/reserve", fence=lease["fence"])
                self.call(
                    "deliver",
                    f"/v1/tasks/{task}/deliver",
                    fence=lease["fence"],
                    content=self.token(),
                )

    def act_as_a_guest(self):
        if task := self.post(repo="example/repo", mode="open"):
            time.sleep(0.05)
            self.call("close", f"/v1/tasks/{task['id']}/close")

    def run(self):
        deeds = [lambda: self.post(review="auto"), self.work, self.talk, self.listen, self.spend]
        while self.done < self.job["operations"] and time.time() < self.deadline:
            if self.name not in self.job["members"]:
                self.act_as_a_guest()
            else:
                self.chance.choices(deeds, [25, 40, 15, 18, 2])[0]()
        print("finished", file=sys.stderr, flush=True)
        sys.stdin.readline()  # Until everyone has stopped writing.
        self.deadline = time.time() + 120
        while self.name in self.job["members"] and self.listen():
            pass


if __name__ == "__main__":
    Client(json.loads(sys.stdin.readline())).run()
