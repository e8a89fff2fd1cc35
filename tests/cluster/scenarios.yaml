# Ways for a container to die, and ways that only look like it.
# The annotation `expect` gives the cause that every death must get, or `none` for no crash;
# `loop` marks a restart loop, and `recovered` gives the number of recovered panics.
apiVersion: apps/v1
kind: Deployment
metadata: {name: panics, annotations: {expect: panic, loop: "yes"}}
spec:
  replicas: 2
  selector: {matchLabels: {app: panics}}
  template:
    metadata: {labels: {app: panics}}
    spec:
      containers:
      - name: app
        image: busybox:1.35
        command: [sh, -c, 'echo starting; printf "panic: runtime error: index out of range [$RANDOM] with length 1\n\ngoroutine $RANDOM [running]:\nmain.pickShard(...)\n\t/app/main.go:7\nmain.main()\n\t/app/main.go:11 +0x8e\n" >&2; exit 2']
      - {name: proxy, image: "busybox:1.35", command: [sleep, inf]}
      terminationGracePeriodSeconds: 1
---
apiVersion: v1
kind: Pod
metadata: {name: init-fatal, annotations: {expect: fatal, loop: "yes"}}
spec:
  initContainers:
  - name: migrate
    image: busybox:1.35
    command: [sh, -c, 'echo "F0122 15:55:00.211297       1 cmd.go:138] open /etc/tls/tls.crt: no such file or directory" >&2; exit 255']
  containers: [{name: app, image: "busybox:1.35", command: [sleep, inf]}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, annotations: {expect: exception}}
spec:
  schedule: "* * * * *"
  suspend: true  # The test starts a run itself.
  jobTemplate:
    spec:
      backoffLimit: 0
      ttlSecondsAfterFinished: 0
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: app
            image: busybox:1.35
            command: [sh, -c, 'printf "Traceback (most recent call last):\n  File \"/app/report.py\", line 4, in build\nKeyError: 17\n" >&2; exit 1']
---
apiVersion: v1
kind: Pod
metadata: {name: oom, annotations: {expect: oom, loop: "yes"}}
spec:
  containers:
  - {name: app, image: "busybox:1.35", resources: {limits: {memory: 20Mi}}, command: [sh, -c, 'sleep 2; exec tail /dev/zero']}
---
apiVersion: v1
kind: Pod
metadata: {name: unhealthy, annotations: {expect: probe, loop: "yes"}}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: app
    image: busybox:1.35
    command: [sleep, inf]
    livenessProbe: {exec: {command: ["false"]}, periodSeconds: 2, failureThreshold: 2}
---
apiVersion: v1
kind: Pod
metadata: {name: unhealthy-exits-zero, annotations: {expect: probe, loop: "yes"}}
spec:
  containers:
  - name: app
    image: busybox:1.35
    command: [sh, -c, 'trap "exit 0" TERM; sleep inf & wait']
    livenessProbe: {exec: {command: ["false"]}, periodSeconds: 2, failureThreshold: 2}
---
apiVersion: v1
kind: Pod
metadata: {name: segfault, annotations: {expect: signal, loop: "yes"}}
spec:
  containers: [{name: app, image: "busybox:1.35", command: [sh, -c, 'exit 139']}]
---
apiVersion: v1
kind: Pod
metadata: {name: no-binary, annotations: {expect: start_error, loop: "yes"}}
spec:
  containers: [{name: app, image: "busybox:1.35", command: [/bin/server]}]
---
apiVersion: v1
kind: Pod
metadata: {name: gives-up, annotations: {expect: exit, loop: "yes"}}
spec:
  containers: [{name: app, image: "busybox:1.35", command: [sh, -c, 'echo "cannot reach postgres://shop:hunter2secret@db:5432/shop"; exit 1']}]
---
# A recovered panic well before an unrelated death must not be blamed for it.
apiVersion: v1
kind: Pod
metadata: {name: recovers-then-oom, annotations: {expect: oom, recovered: "1"}}
spec:
  restartPolicy: Never
  containers:
  - name: app
    image: busybox:1.35
    resources: {limits: {memory: 20Mi}}
    command: [sh, -c, 'printf "2027/01/04 10:00:00 http: panic serving 192.0.2.9:41: boom\ngoroutine 9 [running]:\nmain.handle()\n\t/app/main.go:5 +0x1\n"; for i in 1 2 3 4 5 6 7 8; do echo served; sleep 1; done; exec tail /dev/zero']
---
apiVersion: v1
kind: Pod
metadata: {name: recovers, annotations: {expect: none, recovered: "3"}}
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: app
    image: busybox:1.35
    command: [sh, -c, 'sleep 3; for i in 1 2 3; do printf "2027/01/04 10:00:00 http: panic serving 192.0.2.9:4$i: boom\ngoroutine $i [running]:\nmain.handle()\n\t/app/main.go:5 +0x1\n"; echo served; sleep 2; done; exec sleep inf']
---
# The test deletes its pod: SIGTERM is ignored, so it ends with 137, which is no crash.
apiVersion: apps/v1
kind: Deployment
metadata: {name: slow-to-stop, annotations: {expect: none}}
spec:
  selector: {matchLabels: {app: slow-to-stop}}
  template:
    metadata: {labels: {app: slow-to-stop}}
    spec:
      terminationGracePeriodSeconds: 2
      containers: [{name: app, image: "busybox:1.35", command: [sleep, inf]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: job-with-sidecar, annotations: {expect: none}}
spec:
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      initContainers: [{name: proxy, image: "busybox:1.35", restartPolicy: Always, command: [sleep, inf]}]
      containers: [{name: app, image: "busybox:1.35", command: [sh, -c, 'echo "FATAL:  password authentication failed for user \"probe\""; echo done; sleep 2']}]
---
# No crash, but a restart loop all the same.
apiVersion: v1
kind: Pod
metadata: {name: finishes-forever, annotations: {expect: none, loop: "yes"}}
spec:
  containers: [{name: app, image: "busybox:1.35", command: [echo, done]}]
---
# The kubelet's tail holds only the end of this dump.
apiVersion: v1
kind: Pod
metadata: {name: dumps-goroutines, annotations: {expect: fatal, crashtail.io/follow: "false"}}
spec:
  restartPolicy: Never
  containers:
  - name: app
    image: busybox:1.35
    command: [sh, -c, 'printf "fatal error: concurrent map writes\n\ngoroutine 7 [running]:\nmain.put()\n\t/app/main.go:9 +0x1\n"; printf "\ngoroutine %s [select]:\nmain.idle()\n\t/app/main.go:20 +0x1\n" $(seq 1500); exit 2']
