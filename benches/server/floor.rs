//! The floor: our stack and allocator, reading the body and doing nothing.

use std::sync::Arc;

use axum::{Router, body::Bytes, routing::post};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use testbed::pki::Ca;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// Prints its address.
#[tokio::main]
#[allow(deprecated, reason = "the server uses ring too")]
pub async fn serve() {
    let pair = Ca::default().issue("127.0.0.1");
    let chain = vec![CertificateDer::from_pem_slice(pair.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap();
    let config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    let tls = TlsAcceptor::from(Arc::new(config));
    let routes = Router::new()
        .route("/mutate", post(async |_: Bytes| "{}"))
        .with_state(());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("{}", listener.local_addr().unwrap());
    loop {
        let (stream, _) = listener.accept().await.unwrap();
        stream.set_nodelay(true).unwrap();
        let (tls, routes) = (tls.clone(), TowerToHyperService::new(routes.clone()));
        tokio::spawn(async move {
            let stream = TokioIo::new(tls.accept(stream).await.unwrap());
            http1::Builder::new()
                .serve_connection(stream, routes)
                .await
                .ok();
        });
    }
}
