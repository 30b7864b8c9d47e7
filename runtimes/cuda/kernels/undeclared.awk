# Prints the files of the second list that the first does not allow. In the first, a folder ends in
# a slash. The second has a path on each line, in Make's syntax if `step` is nvcc.

function plain(path, parts, kept, count, depth, i, result) {
  count = split(path, parts, "/")
  for (i = 1; i <= count; i++) {
    if (parts[i] == ".." && depth && kept[depth] != "..") depth--
    else if (parts[i] != "" && parts[i] != ".") kept[++depth] = parts[i]
  }
  for (i = 1; i <= depth; i++) result = result "/" kept[i]
  return path ~ /^\// ? result : substr(result, 2)
}

# With clang as nvcc's host compiler, a byte that is not ASCII comes as an octal escape.
function unescaped(path, code) {
  while (match(path, /\\[23][0-7][0-7]/)) {
    code = 64 * substr(path, RSTART + 1, 1) + 8 * substr(path, RSTART + 2, 1) + substr(path, RSTART + 3, 1)
    path = substr(path, 1, RSTART - 1) sprintf("%c", code) substr(path, RSTART + 4)
  }
  return path
}

NR == FNR {
  if (/\/$/) folders[plain($0) "/"]
  else known[$0]
  next
}

step == "nvcc" {
  if (FNR == 1) next
  sub(/^ +/, "")
  sub(/ \\$/, "")
  gsub(/\\ /, " ")
  $0 = unescaped($0)
}

$0 == "" || $0 in known { next }

{
  known[$0]
  path = plain($0)
  sub(/^\/proc\/self\/cwd\//, "", path)
  for (folder in folders) if (index(path, folder) == 1) next

  # A directory of sources or outputs is declared by its own name.
  for (folder = path; sub(/\/[^\/]*$/, "", folder);) if (folder in known) next
  if (path == $0 || !(path in known)) print "  " path
  known[path]
}
