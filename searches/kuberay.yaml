# A search on Kubernetes, with the KubeRay operator: kubectl apply -f searches/kuberay.yaml
#
# It needs an image named optreward (see docs/guides/cluster.md) and a volume claim named optreward-runs.
# Only the head mounts it. If the head is lost, the job starts again and resumes from that volume.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: optreward
spec:
  entrypoint: optreward search hungry-thirsty --ray auto --out /runs/hungry-thirsty
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # The head's cores are the driver's.
        disable-usage-stats: "true"
      template:
        spec:
          containers:
            - name: head
              image: optreward:0.2.0
              resources:
                limits: { cpu: 4, memory: 16Gi }
              volumeMounts:
                - { name: runs, mountPath: /runs }
          volumes:
            - name: runs
              persistentVolumeClaim: { claimName: optreward-runs }
    workerGroupSpecs:
      - groupName: workers
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams:
          num-cpus: "16"
        template:
          spec:
            containers:
              - name: worker
                image: optreward:0.2.0
                resources:
                  limits: { cpu: 16, memory: 8Gi }
