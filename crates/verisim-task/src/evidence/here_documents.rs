//! Here-documents hold the contents of files, which stay out of the log.

/// `script` with the body of each here-document replaced by its size and hash.
pub(super) fn without_bodies(script: &str) -> String {
    let mut kept = String::new();
    let mut copied = 0;
    for body in verisim_shell::here_document_bodies(script) {
        let digest = verisim_stage::digest_of(script[body.clone()].as_bytes());
        kept += &script[copied..body.start];
        kept += &format!("[{} bytes, SHA-256 {digest}]\n", body.len());
        copied = body.end;
    }
    kept + &script[copied..]
}
