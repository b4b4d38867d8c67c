# On a network that the cloud offers: an amphora load balancer, with no router and no floating IP.
apiVersion: davit.dev/v1alpha1
kind: DavitCluster
metadata: { name: provider-network }
spec:
  kubernetes: { version: v1.35.8 }
  network: { existing: provider }
  machineDefaults: { image: ubuntu-24.04, flavor: m1.medium }
  controlPlane: { replicas: 3 }
  workers:
    - { name: general, replicas: 1 }
