# The registry from which nodes pull, for `lab up --nodes`.

REGISTRY=$LAB_ADDRESS:$LAB_REGISTRY_PORT

# load_images FOLDER: pushes each FOLDER/HOST/PATH:TAG, in skopeo's `dir:` format, as PATH:TAG.
load_images() {
  local folder images image
  ((LAB_NODES)) || die "the registry needs 'lab up --nodes'"
  [[ -d ${1:-} ]] || die "no such folder of images: ${1:-}"
  folder=$(readlink -f "$1")
  mapfile -t images < <(find "$folder" -name manifest.json -printf '%P\n')
  ((${#images[@]})) || die "$folder holds no image: see \"The registry\" in README.md"
  for image in "${images[@]%/manifest.json}"; do
    [[ $image == */*:* ]] || die "$folder/$image is not named HOST/PATH:TAG"
    inside skopeo copy --quiet --all --preserve-digests --dest-tls-verify=false \
      "dir:$folder/$image" "docker://$REGISTRY/${image#*/}"
  done
}

fill_registry() {
  ((LAB_NODES)) || return 0
  wait_for "the registry" inside curl --silent --insecure "https://$REGISTRY/v2/"
  "$LAB_ROOT/node/export-images" "k8s-$LAB_KUBERNETES" "$LAB_STATE/run/images"
  load_images "$LAB_STATE/run/images"
  if [[ $LAB_IMAGES ]]; then load_images "$LAB_IMAGES"; fi
}
