apiVersion: 1
providers:
  - name: kernelwatch
    folder: Kernelwatch
    type: file
    options:
      path: /etc/grafana/kernelwatch
