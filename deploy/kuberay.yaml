# foveate as a KubeRay job (KubeRay 1.6 or later). Push the image of deploy/Dockerfile and name it below, then:
#   kubectl create configmap foveate --from-file=site.yaml
#   kubectl create secret generic foveate --from-env-file=secrets.env    # if the config names ${VARIABLES}
#   kubectl apply -f deploy/kuberay.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: foveate-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: foveate
spec:
  entrypoint: foveate run /etc/foveate/site.yaml --out /data
  shutdownAfterJobFinishes: true
  backoffLimit: 3
  rayClusterSpec:
    rayVersion: 2.61.0 # That of the image.
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # It conducts and writes the results, and reads no camera.
        disable-usage-stats: "true"
      template:
        spec:
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          containers:
            - name: head
              image: &image registry.example/foveate:0.1.0
              envFrom:
                - secretRef: {name: foveate, optional: true}
              resources:
                limits: {cpu: "4", memory: 8Gi}
              volumeMounts:
                - {name: config, mountPath: /etc/foveate, readOnly: true}
                - {name: runs, mountPath: /data}
          volumes:
            - {name: config, configMap: {name: foveate}}
            - {name: runs, persistentVolumeClaim: {claimName: foveate-runs}}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams:
          disable-usage-stats: "true"
        template:
          spec:
            securityContext: *user
            containers:
              - name: worker
                image: *image
                resources:
                  limits: {cpu: "16", memory: 32Gi, nvidia.com/gpu: "1"}
