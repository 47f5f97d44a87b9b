// What is wrong with a field, said beside it.

let count = 0;

export function complain(input, message) {
  const note = Object.assign(document.createElement("p"), { id: `complaint-${count++}`, className: "problem complaint", role: "alert", textContent: message });
  // Outside the label, or it would become part of the field's name.
  input.closest("label").after(note);
  input.setAttribute("aria-invalid", "true");
  input.setAttribute("aria-errormessage", note.id);
  input.closest("details")?.setAttribute("open", "");
  input.focus({ preventScroll: true });
  note.scrollIntoView({ block: "nearest" });
  input.scrollIntoView({ block: "nearest" });
}

export function withdrawComplaints(root) {
  for (const note of root.querySelectorAll(".complaint")) note.remove();
  for (const input of root.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
}
