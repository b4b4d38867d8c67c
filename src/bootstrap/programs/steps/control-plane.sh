# shellcheck shell=bash
# Starts what every control-plane machine runs beside Kubernetes.

guard_metadata() {
  must "cannot keep pods from the metadata service" enable_unit davit-metadata-guard
}

start_keepalived() {
  if [[ $HOLDER == keepalived ]]; then must "keepalived does not start" systemctl enable --now keepalived; fi
}

serve_endpoint() {
  must "cannot start davit-fence" enable_unit davit-fence
  must "cannot start davit-regain-quorum" enable_unit davit-regain-quorum
  must "cannot start the timer that renews certificates" enable_unit davit-renew-certificates.timer
  start_keepalived
}

# issue NAME AUTHORITY SUBJECT EXTENSION: writes /run/davit/NAME.pem, a key with its certificate.
issue() {
  local ca=/etc/kubernetes/pki/$2 out=/run/davit/$1.pem
  openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "$3" -keyout "$out" -out "$out.csr" &&
    openssl x509 -req -in "$out.csr" -CA "$ca.crt" -CAkey "$ca.key" -set_serial "$(date +%s%N)" -days 30 \
      -extfile <(echo "$4") >>"$out"
}

# embed_authorities FOLDER: gives its kubeconfigs all of its pki/ca.crt, which is a bundle while keys are rotated.
# kubeadm writes only the first.
embed_authorities() {
  sed -i "s|^\( *certificate-authority-data:\).*|\1 $(base64 -w0 "$1/pki/ca.crt")|" "$1"/*.conf
}
