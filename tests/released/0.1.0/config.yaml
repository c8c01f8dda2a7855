version: 1
current_context: default
contexts:
  default:
    connections:
      - ssh: root@198.18.0.11
        machine_id: 3913930459552ddf8078be25a5ffae60
