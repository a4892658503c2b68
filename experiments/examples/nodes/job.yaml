# One run on four pods: pod 0 is the head node, and the others join it. It needs Kubernetes 1.31 or
# later, an image with parasol and the data, a volume claim called runs, and:
#   parasol certs certs && kubectl create secret generic parasol-certs --from-file=certs
apiVersion: v1
kind: Service
metadata:
  name: parasol
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: parasol
  ports:
    - port: 7700
---
apiVersion: batch/v1
kind: Job
metadata:
  name: parasol
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A node's new pod joins the run again, and a new head node resumes it. That must wait until the
  # old pod has saved its checkpoint and let go of the run file.
  podReplacementPolicy: Failed
  # Every node exits with the head node, so one shared count would soon be used up.
  backoffLimitPerIndex: 8
  # The run is done when the head node is, even if a late pod still looks for it.
  successPolicy:
    rules:
      - succeededIndexes: "0"
  template:
    spec:
      subdomain: parasol
      restartPolicy: Never
      terminationGracePeriodSeconds: 120
      containers:
        - name: parasol
          image: parasol
          command:
            - sh
            - -c
            - |
              if [ "$JOB_COMPLETION_INDEX" != 0 ]; then
                exec parasol join parasol-0.parasol:7700 --certs /certs
              fi
              contact="--listen 0.0.0.0:7700 --nodes 3 --certs /certs"
              if [ -f /runs/adag.h5 ]; then
                exec parasol resume /runs/adag.h5 $contact
              fi
              exec parasol run --rule adag --workers 24 --window 5 --epochs 10 \
                --on-failure continue $contact --out /runs/adag.h5
          resources:
            limits:
              cpu: "8"
              memory: 8Gi
          volumeMounts:
            - { name: certs, mountPath: /certs, readOnly: true }
            - { name: runs, mountPath: /runs }
      volumes:
        - name: certs
          secret:
            secretName: parasol-certs
        - name: runs
          persistentVolumeClaim:
            claimName: runs
